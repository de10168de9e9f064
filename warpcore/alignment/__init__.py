"""The mean face, a head's pose and a photo's conditions: what every recogniser starts from."""
