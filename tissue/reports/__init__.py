"""`report.html`: one page that sums up a run."""
