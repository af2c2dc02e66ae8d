"""Where work runs: threads, joblib workers and progress bars."""
