"""The `codebook` recogniser: learned patches, and no network."""
