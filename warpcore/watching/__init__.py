"""Following faces through video, deciding once for each visit, and telling others of it."""
