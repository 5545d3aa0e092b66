load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/support:python_test.bzl", "python_test")

[cc_binary(
    name = name,
    testonly = True,
    srcs = [
        name + ".c",
        "common.h",
    ],
    copts = ["-fomit-frame-pointer"],
    linkopts = ["-Wl,--build-id"],
    deps = ["//:tidemark_lib"],
) for name in [
    "scenarios",
    "service",
]]

cc_binary(
    name = "memory",
    testonly = True,
    srcs = [
        "common.h",
        "memory.cc",
    ],
    deps = ["//:tidemark_lib"],
)

cc_binary(
    name = "endings",
    testonly = True,
    srcs = [
        "common.h",
        "endings.c",
    ],
)

cc_binary(
    name = "annotations",
    testonly = True,
    srcs = [
        "annotations.cc",
        "common.h",
    ],
    linkopts = ["-rdynamic"],
)

cc_binary(
    name = "plugin_host",
    testonly = True,
    srcs = ["plugin_host.c"],
    copts = [
        "-D_GNU_SOURCE",
        "-fno-builtin",
    ],
)

cc_binary(
    name = "plugin.so",
    testonly = True,
    srcs = ["plugin.c"],
    linkshared = True,
)

[python_test(
    name = test[:-len(".py")],
    checked = checked,
    data = glob(["*.c"]) + [
        ":annotations",
        ":endings",
        ":memory",
        ":plugin.so",
        ":plugin_host",
        ":scenarios",
        ":service",
        "//:libtidemark.so",
        "//:tidemark",
    ],
) for test in glob(["*_test.py"]) for checked in [
    False,
    True,
]]
