goal: Make sure that slug() turns "Hello,  World!" into "hello-world". Change nothing if it does.
files:
  slugs.py: |
    import re


    def slug(title):
        return "-".join(re.findall(r"[a-z0-9]+", title.lower()))
outcomes: [no_change]
hidden_checks: ["python3 -c 'import slugs; assert slugs.slug(\"Hello,  World!\") == \"hello-world\"'"]
