description: Fixes a regression. It investigates and plans read-only, proves the fix with a new test, and reviews it.
nodes:
  - id: investigate
    title: Find the cause
    type: research
    goal: |
      Find the cause of the fault that is reported. Reproduce it, follow it to the lines that are wrong, and look in the
      history for the change that brought it in. If it cannot be reproduced, give up and say what you tried.
    result:
      type: object
      required: [cause, reproduction]
      properties:
        cause: {type: string, description: "What is wrong, with path:line."}
        reproduction: {type: string, description: "What you ran, and what it showed."}
        introduced_by: {type: string, description: "The commit, if you found it."}

  - id: plan
    title: Plan the fix
    type: research
    depends_on: [investigate]
    goal: |
      Check the cause that was found, and plan the smallest change that removes it. Look for other callers that the
      change affects, and for the same mistake elsewhere. Say which test will show the fault.
    result:
      type: object
      required: [steps]
      properties:
        steps: {type: array, items: {type: string}}

  - id: implement
    title: Fix the reported fault, with a test that shows it
    role: fixer
    depends_on: [investigate, plan]
    goal: Add a test that shows the fault, and then fix it as planned.

  - id: suite
    title: Run the whole suite
    type: test
    role: {extends: tester, write: [], outcomes: [answered, no_change, gave_up, denied]}
    depends_on: [implement]
    on_failure: implement
    goal: |
      Run the whole test suite on the fix, and report what fails. Your folder is read-only, and a failure to write
      there is no fault of the fix. When you finish, Longrein runs the checks itself, where they can write.

  - id: review
    title: Review the fix
    type: review
    depends_on: [investigate, implement, suite]
    on_failure: implement
    goal: |
      Review the fix. Does it remove the cause? Does the new test fail for the reported reason, and does its command
      really run it? In `risks`, list what no test covers.
    result:
      type: object
      required: [verdict]
      properties:
        verdict: {type: string, enum: [approve, request_changes]}
        findings: {type: array, items: {type: string}}
        risks: {type: array, items: {type: string}}
