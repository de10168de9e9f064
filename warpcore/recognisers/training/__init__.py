"""Learning recognisers from labelled faces. Inference imports nothing from here."""
