//! Tests of the queues, and of the kit that checks them.

mod capacity;
mod delay;
mod every_queue;
mod first_in_first_out;
mod keyed;
mod kit;
mod priority;
mod tasks;
mod work_stealing;
