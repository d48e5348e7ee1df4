mod client {
    #[derive(Debug)]
    pub struct Error;

    pub struct StatusCode;

    impl StatusCode {
        pub fn as_u16(&self) -> u16 {
            500
        }
    }

    impl Error {
        pub fn status(&self) -> Option<StatusCode> {
            None
        }

        pub fn is_timeout(&self) -> bool {
            false
        }

        pub fn is_connect(&self) -> bool {
            false
        }
    }

    impl std::fmt::Display for Error {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("stands in for reqwest's")
        }
    }

    impl std::error::Error for Error {}
}

retry_runtime::error_class!(pub Retryable, drivers(reqwest = client));

fn main() {}
