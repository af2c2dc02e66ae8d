"""Our own exact trees and forests."""
