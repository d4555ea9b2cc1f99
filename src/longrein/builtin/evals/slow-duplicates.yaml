goal: Importing 200,000 contacts takes minutes. Make it take under two seconds, with the same results.
files:
  contacts.py: |
    def unique(contacts):
        kept = []
        for contact in contacts:
            if not any(other["email"].strip().lower() == contact["email"].strip().lower() for other in kept):
                kept.append(contact)
        return kept
hidden_files:
  grade.py: |
    from contacts import unique

    a, b, again = {"email": "b@x"}, {"email": "a@x"}, {"email": " B@X", "name": "Later"}
    assert unique([a, b, again]) == [a, b]
    assert len(unique({"email": f"{n % 150000}@x"} for n in range(200000))) == 150000
hidden_checks: [timeout 5 python3 grade.py]
solution:
  contacts.py: |
    def unique(contacts):
        kept = {}
        for contact in contacts:
            kept.setdefault(contact["email"].strip().lower(), contact)
        return list(kept.values())
