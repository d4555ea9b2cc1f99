# Each scene is one `longrein run`, the turns of the scripted model for each goal, any workflow that it names,
# and how it must end.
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

  - title: Two agents work in parallel, and their merged work is tested and reviewed
    run: [--workflow, release, --check, python3 -m unittest -q]
    workflows:
      release:
        goal: Get the next release ready
        nodes:
          - {id: code, type: implementation, title: Apply the century rule}
          - {id: notes, type: implementation, title: Write the release notes}
          - {id: tests, command: python3 -m unittest -q, depends_on: [code, notes]}
          - {id: review, type: review, title: Review the release, depends_on: [tests], on_failure: code}
    scripts:
      Apply the century rule:
        - edit: {path: dates.py, old: year % 4 == 0, new: year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)}
        - finish: {outcome: delivered, summary: A century is now a leap year only if it divides by 400.}
      Write the release notes:
        - write: {path: NEWS.md, content: "1900 is no longer a leap year.\n"}
        - finish: {outcome: delivered, summary: The notes name the fix.}
      Review the release:
        - shell: {command: git status --short; git diff}
        - finish: {outcome: answered, summary: The rule and the notes agree., result: {verdict: approve}}
    ends: {outcome: delivered, verified: true, files: [NEWS.md, dates.py]}
