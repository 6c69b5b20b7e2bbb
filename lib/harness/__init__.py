"""The pipeline that every agent runs on."""
