description: Investigates an alert from three sides at once, proposes one remedy, and verifies recovery from the metrics.
nodes:
  - id: metrics
    title: Investigate the metrics
    goal: Find which alerts fire, what the impact is, when it began, and which instances or versions it is confined to.
    role: {extends: incident, verbs: [metrics, metrics_*, note, recall, finish]}
    timeout_s: 300
    optional: true
    result: &findings
      type: object
      required: [impact, confirmed]
      properties:
        impact: {type: string, description: "Who is affected, how much and since when; or that you cannot tell."}
        confirmed:
          type: array
          items:
            type: object
            required: [hypothesis, evidence]
            properties: {hypothesis: {type: string}, evidence: {type: string}}
        ruled_out: {type: array, items: {type: string}}
        suspected: {type: array, items: {type: string}}

  - id: logs
    title: Investigate the logs
    goal: Find the errors that are new, when each first appeared, and what they point at.
    role: {extends: incident, verbs: [logs*, read, list, search, note, recall, finish], hosts: [], secrets: []}
    timeout_s: 300
    optional: true
    result: *findings

  - id: changes
    title: Investigate the change history
    goal: Find what was changed or deployed shortly before the alert, and which version was the last good one.
    role:
      extends: incident
      verbs: [changes, changes_*, read, list, search, note, recall, finish]
      hosts: []
      secrets: []
    timeout_s: 300
    optional: true
    result: *findings

  - id: remedy
    depends_on: [metrics, logs, changes]
    title: Remedy the incident
    goal: |
      Weigh the findings below, and look for yourself where they disagree or are missing. Then call the one verb that
      most safely ends the impact, such as a rollback or a scale-up. It is rehearsed, and a person approves it. Do not
      repeat it, and do not wait for its effect: Longrein watches the metrics after you finish. If none of your verbs
      fits, or the evidence supports none, finish as `gave_up`, and say what the person on call should do next.
    role: incident
    result:
      type: object
      required: [impact, cause, action]
      properties:
        impact: {type: string}
        cause: {type: string, description: With its evidence.}
        action: {type: string, description: "What you did, and how to undo it."}
        follow_up: {type: array, items: {type: string}}
