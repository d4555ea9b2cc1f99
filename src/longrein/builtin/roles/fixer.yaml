extends: builder
description: Fixes a bug, with a test that Longrein sees fail without the fix and pass with it.
rules:
  - Write the test first, where the project keeps its tests, and see it fail for the reason in the report. It must test
    behaviour, and not the text of the source.
  - In your result, `test` is the narrowest command that runs the new test. Longrein runs it twice, with the tests that
    you changed but none of your fix, and with both.
  - In `risks`, list what could still be wrong and no test covers, such as other callers or other platforms.
reproduce: true
result:
  type: object
  properties:
    test: {type: string, description: The command that runs the new test.}
    risks: {type: array, items: {type: string}}
  required: [test, risks]
