"""One self-contained page: would I have been paged, and why?"""
