workspace(name = "tidemark")

# Bazel 4 would download these three. The stand-ins keep the build offline.
local_repository(
    name = "rules_cc",
    path = "third_party/rules_cc",
)

local_repository(
    name = "rules_java",
    path = "third_party/rules_java",
)

local_repository(
    name = "remote_coverage_tools",
    path = "third_party/coverage_tools",
)
