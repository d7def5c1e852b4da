"""Every command at once, from which the manual's reference is made."""

from admixk.cli import app_for

app = app_for([])
