fn main() -> std::process::ExitCode {
    tilewright::main()
}
