"""From files as people save them to what the row builder takes."""
