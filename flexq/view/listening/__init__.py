"""`flexq listen`: versions of one recording side by side in a browser, and a blind test."""
