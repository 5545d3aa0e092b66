# Links the whole library into a test, which can then set options that users cannot.
cc_library(
    name = "built_in",
    testonly = True,
    srcs = ["built_in.cc"],
    hdrs = ["built_in.h"],
    copts = ["-g0"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//shim",
        "//shim:header",
    ],
)
