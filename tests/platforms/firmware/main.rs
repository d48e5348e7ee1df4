//! Runs the driver's checks on a Cortex-M4, with SysTick for a timer. There is no allocator to link
//! against.

#![no_std]
#![no_main]

use cortex_m::delay::Delay;
use cortex_m_semihosting::{debug, hprintln};

const CLOCK_HERTZ: u32 = 25_000_000;

#[cortex_m_rt::entry]
fn main() -> ! {
    let mut delay = Delay::new(cortex_m::Peripherals::take().unwrap().SYST, CLOCK_HERTZ);
    device::check_all(&mut |wait| delay.delay_us(wait.as_micros() as u32));
    hprintln!("all checks passed");
    exit(debug::EXIT_SUCCESS)
}

#[panic_handler]
fn fail(panic: &core::panic::PanicInfo<'_>) -> ! {
    hprintln!("{}", panic);
    exit(debug::EXIT_FAILURE)
}

fn exit(status: debug::ExitStatus) -> ! {
    loop {
        debug::exit(status);
    }
}
