//! The calls to OpenCL: how many there are, and what happens if one fails.

use crate::*;

/// A line after the headers and before all calls, where a macro can stand in for an OpenCL function.
const DRIVER: &str = "/* The driver for OpenCL. */";

#[test]
fn arrays_stay_on_the_device_between_launches() {
    let count = |name: &str| {
        let noted = [
            "clEnqueueWriteBuffer",
            "clEnqueueReadBuffer",
            "clEnqueueNDRangeKernel",
        ];
        let spy = |call: &str| {
            format!("#define {call}(...) (fputs(\"{call}\\n\", stderr), {call}(__VA_ARGS__))\n")
        };
        let (_file, binary) = edited(name, |code| code.replace(DRIVER, &noted.map(spy).concat()));
        let calls = text(&execute(&mut Command::new(binary)).unwrap().stderr);
        noted.map(|call| calls.matches(call).count())
    };
    assert_eq!(count("vecadd"), [2, 1, 1]);
    assert_eq!(count("jacobi_2d"), [2, 2, 18]);
}

#[test]
fn a_device_that_will_not_do_gives_one_message() {
    let (file, binary) = edited("matmul", |code| code);
    let run = |variable, value: &Path| Command::new(&binary).env(variable, value).output().unwrap();
    let no_drivers = file.folder.path().join("no_drivers");
    std::fs::create_dir(&no_drivers).unwrap();
    assert!(last_words(&run("OCL_ICD_VENDORS", &no_drivers)).contains("there is no OpenCL device"));
    assert!(
        last_words(&run("TILEWRIGHT_DEVICE", Path::new("abacus"))).contains("the devices are 0 (")
    );
    assert!(run("TILEWRIGHT_DEVICE", Path::new("0")).status.success());
    let limits = [
        ("--local-mem-size", "too little local memory"),
        ("--max-wgsize", "smaller --block-size"),
    ];
    for (limit, message) in limits {
        let output = Command::new("oclgrind")
            .args([limit, "100"])
            .arg(&binary)
            .output()
            .unwrap();
        assert!(
            last_words(&output).contains(message),
            "{limit}: {}",
            text(&output.stderr)
        );
    }

    let huge = "#define clCreateBuffer(context, flags, size, ...) clCreateBuffer(context, flags, 1L << 50, __VA_ARGS__)";
    let (_file, binary) = edited("matmul", |code| code.replace(DRIVER, huge));
    assert!(
        last_words(&Command::new(binary).output().unwrap())
            .contains("too little memory for the 28408 bytes of C")
    );

    let single_only = "#define clGetDeviceInfo(device, what, ...) \\\n\
        (what == CL_DEVICE_DOUBLE_FP_CONFIG ? CL_SUCCESS : clGetDeviceInfo(device, what, __VA_ARGS__))";
    let (_file, binary) = edited("matmul", |code| code.replace(DRIVER, single_only));
    assert!(
        last_words(&Command::new(binary).output().unwrap()).contains("has no double precision")
    );

    let (_file, binary) = edited("matmul", |code| {
        code.replace("TW_BARRIER();", "no_such_name;")
    });
    let output = Command::new(binary).output().unwrap();
    let message = text(&output.stderr);
    let log = message
        .split_once("cannot build the kernels:")
        .map(|(_, log)| log);
    assert!(
        output.status.code() == Some(1) && log.is_some_and(|log| log.contains("no_such_name")),
        "{message}"
    );
}

#[test]
fn every_opencl_call_is_checked() {
    let by_status = "clGetPlatformIDs clGetDeviceIDs clGetDeviceInfo clBuildProgram clGetKernelWorkGroupInfo \
        clReleaseProgram clEnqueueWriteBuffer clSetKernelArg clEnqueueNDRangeKernel clEnqueueReadBuffer clFinish \
        clReleaseMemObject";
    let by_pointer = "clCreateContext clCreateCommandQueue clCreateProgramWithSource clCreateKernel clCreateBuffer";
    let faulty = |calls: &str, failure: &str| {
        let define = |call| {
            format!(
                "#define {call}(...) (strcmp(getenv(\"FAIL\"), \"{call}\") ? {call}(__VA_ARGS__) : {failure})\n"
            )
        };
        calls.split_whitespace().map(define).collect::<String>()
    };
    let macros = faulty(by_status, "-30") + &faulty(by_pointer, "(status = -30, NULL)");
    let (_file, binary) = edited("vecadd", |code| code.replace(DRIVER, &macros));
    for call in by_status
        .split_whitespace()
        .chain(by_pointer.split_whitespace())
    {
        let message = last_words(&Command::new(&binary).env("FAIL", call).output().unwrap());
        assert_eq!(
            message,
            format!("tilewright: {call} failed with OpenCL error -30\n")
        );
    }
}
