"""The modes: what each must do, the table that sets one up, and those outside the pipeline."""
