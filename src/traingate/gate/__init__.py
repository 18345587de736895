"""One run of the checks and of a team's own tests, from an image to its verdict."""
