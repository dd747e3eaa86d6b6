"""Detection quality on public labelled data: python -m benchmarks.detection FOLDER"""
