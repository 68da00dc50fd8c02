"""What the scripts in glue_jobs/ call."""
