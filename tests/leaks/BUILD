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
    name = "plugin.so",
    testonly = True,
    srcs = ["plugin.c"],
    linkshared = True,
)

[sh_test(
    name = test[:-len(".py")],
    size = "medium",
    srcs = [test],
    data = glob(["*.c"]) + [
        ":plugin.so",
        ":scenarios",
        ":service",
        "//:libtidemark.so",
        "//:tidemark",
        "//tests/programs:support",
    ],
    env = {"PYTHONPATH": "tests/programs"},
) for test in glob(["*_test.py"])]
