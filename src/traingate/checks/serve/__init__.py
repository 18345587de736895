"""An endpoint must come up on the artifact, and answer."""
