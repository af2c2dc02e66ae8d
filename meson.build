project(
  'pyfeatimp', 'c', 'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')

cython_args = ['--module-name', 'featimp._core', '-I', meson.current_source_dir() / 'src/_core']
directives = ['wraparound=False', 'cdivision=True', 'initializedcheck=False', 'autotestdict=False']
foreach directive : directives
  cython_args += ['-X', directive]
endforeach
cython_args += ['-X', 'boundscheck=' + (get_option('boundscheck') ? 'True' : 'False')]

py.extension_module(
  '_core',
  'src/_core/_core.pyx',
  cython_args: cython_args,
  # Fused multiply-adds would make results depend on the processor.
  c_args: cc.get_supported_arguments('-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math'),
  limited_api: '3.11',
  subdir: 'featimp',
  install: true,
)

# An extension that a developer copied beside the source must not stand in for the one built here.
install_subdir(
  'src/featimp',
  install_dir: py.get_install_dir(),
  exclude_files: ['_core.abi3.so', '_core.pyd'],
)
