"""Converting many files: folders, the journal of finished work, and workers."""
