# A real knowledge base of about a thousand documents.
system_packages /usr/share/doc/python3.11/html/index.html:python3-doc
