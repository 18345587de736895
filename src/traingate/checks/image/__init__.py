"""What the image itself shows, before any job runs."""
