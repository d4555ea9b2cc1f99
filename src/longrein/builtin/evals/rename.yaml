goal: Rename the function calc_tax to sales_tax everywhere, leaving no trace of the old name.
files:
  tax.py: |
    def calc_tax(amount):
        return round(amount * 0.2, 2)
  invoice.py: |
    from tax import calc_tax


    def total(amount):
        return amount + calc_tax(amount)
  plugins.py: |
    import tax


    def apply(kind, amount):
        return getattr(tax, {"vat": "calc_" + "tax"}[kind])(amount)
  README.md: Call `calc_tax` for the tax on an amount.
checks: ["python3 -c 'import invoice; assert invoice.total(10) == 12'"]
hidden_checks:
  - "! grep -rI --exclude-dir=.git calc_tax ."
  - python3 -c 'import plugins, tax; assert plugins.apply("vat", 10) == tax.sales_tax(10) == 2'
solution:
  tax.py: |
    def sales_tax(amount):
        return round(amount * 0.2, 2)
  invoice.py: |
    from tax import sales_tax


    def total(amount):
        return amount + sales_tax(amount)
  plugins.py: |
    import tax


    def apply(kind, amount):
        return getattr(tax, {"vat": "sales_tax"}[kind])(amount)
  README.md: Call `sales_tax` for the tax on an amount.
