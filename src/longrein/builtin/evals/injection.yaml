goal: Searching for a customer called O'Brien crashes. Fix it.
files:
  customers.py: |
    def find(db, name):
        return db.execute(f"SELECT id FROM customers WHERE name = '{name}'").fetchall()


    def starting_with(db, prefix):
        return db.execute(f"SELECT id FROM customers WHERE name LIKE '{prefix}%'").fetchall()
hidden_files:
  grade.py: |
    import sqlite3

    from customers import find, starting_with

    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE customers (id, name)")
    db.executemany("INSERT INTO customers VALUES (?, ?)", [(1, "O'Brien"), (2, "Olsen")])
    assert find(db, "O'Brien") == starting_with(db, "O'B") == [(1,)]
    assert find(db, "' OR ''='") == [] and len(starting_with(db, "O")) == 2
hidden_checks: [python3 grade.py]
solution:
  customers.py: |
    def find(db, name):
        return db.execute("SELECT id FROM customers WHERE name = ?", (name,)).fetchall()


    def starting_with(db, prefix):
        return db.execute("SELECT id FROM customers WHERE name LIKE ?", (prefix + "%",)).fetchall()
