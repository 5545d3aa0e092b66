load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/support:python_test.bzl", "python_test")

# Both are linked to Debian's libgc.
cc_binary(
    name = "contract",
    testonly = True,
    srcs = ["contract.cc"],
    copts = [
        "-O1",
        "-g0",
    ],
    linkopts = ["-lgc"],
    deps = ["//third_party:googletest"],
)

cc_binary(
    name = "model",
    testonly = True,
    srcs = ["model.cc"],
    linkopts = ["-lgc"],
)

python_test(
    name = "interface_test",
    checked = True,
    data = [
        "support.py",
        ":contract",
        ":model",
        "//tests/support:libtidemark-gc.so",
    ],
)

python_test(
    name = "clients_test",
    size = "large",
    data = glob(["load.*"]) + [
        "support.py",
        "//:libtidemark-gc.so",
        "//:tidemark",
    ],
)
