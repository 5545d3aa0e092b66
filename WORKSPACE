workspace(name = "tidemark")

load("//third_party:stand_ins.bzl", "use_stand_ins")

# Keeps the build offline.
use_stand_ins()
