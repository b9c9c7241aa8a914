"""The web page of ``deconbook app``: a form that runs ``deconbook run`` on uploaded files."""
