"""confine.py PROFILE COMMAND...: runs the command under a container's seccomp profile."""

import json
import os
import sys

import seccomp

with open(sys.argv[1]) as file:
    profile = json.load(file)
assert profile["defaultAction"] == "SCMP_ACT_ERRNO"
rules = seccomp.SyscallFilter(seccomp.ERRNO(profile["defaultErrnoRet"]))
for rule in profile["syscalls"]:
    assert rule["action"] == "SCMP_ACT_ALLOW"
    conditions = [seccomp.Arg(each["index"], getattr(seccomp, each["op"].removeprefix("SCMP_CMP_")),
                              each["value"], each.get("valueTwo", 0))
                  for each in rule.get("args", [])]
    for name in rule["names"]:
        rules.add_rule(seccomp.ALLOW, name, *conditions)
rules.load()
os.execvp(sys.argv[2], sys.argv[2:])
