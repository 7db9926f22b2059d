import json, sys
from store import Store  # your code

OPERATIONS = ["read", "list", "write", "mkdir", "remove", "rename", "copy"]

for line in sys.stdin.buffer:
    request = json.loads(line)
    try:
        if request["op"] == "operations":
            result = OPERATIONS
        else:
            result = getattr(Store(request["base"]), request["op"])(*request["args"])
        reply = {} if result is None else {"result": result}
    except (OSError, ValueError) as refusal:
        reply = {"error": str(refusal)}
    print(json.dumps(reply), flush=True)
