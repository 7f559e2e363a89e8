"""`--check`: a kernel's results beside the reference's and its unoptimised build's."""
