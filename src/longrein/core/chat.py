"""The terms that a chat's runner and its fronts share. Each turn of the person's is a request that they answer."""

TOPIC = "chat"
# An answer that starts with this ends the conversation: the task goes on as an unattended one.
HAND_OFF = "/handoff"


def hands_off(text: str) -> bool:
    return text.split()[:1] == [HAND_OFF]
