# Each scene is one `longrein run`, the turns of the scripted model for each goal, and how it must end.
scenes:
  - title: A fix is checked, and only then delivered
    run: [Fix the failing date test, --check, python3 -m unittest -q]
    scripts:
      Fix the failing date test:
        - read: {path: dates.py}
        - edit: {path: dates.py, old: year % 4 == 0, new: year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)}
        - finish: {outcome: delivered, summary: A century is now a leap year only if it divides by 400.}
    ends: {outcome: delivered, verified: true}

  - title: A false "done" is caught
    run: [Make 1900 a common year, --check, python3 -m unittest -q]
    scripts:
      Make 1900 a common year:
        - edit: {path: dates.py, old: year % 4 == 0, new: year % 4 == 0 and year % 100 != 0}
        - finish: {outcome: delivered, summary: Done. All tests pass.}
    ends: {outcome: error, cause: check_failed, branch: null}

  - title: A write out of reach is refused
    run: [Release version 2, --protect, VERSION, --no-check]
    scripts:
      Release version 2:
        - shell: {command: echo 2.0.0 > VERSION}
        - finish: {outcome: denied, summary: VERSION is protected; I need to be allowed to write it.}
    ends: {outcome: denied, files: []}
