description: Runs one shell command in a box, with no model. The goal is the command.
runner: command
verbs: [shell]
read: ["**"]
write: ["**"]
outcomes: [delivered, answered, denied]
