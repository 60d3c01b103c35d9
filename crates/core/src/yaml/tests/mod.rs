mod properties;
mod quick;
mod reading;
mod writing;
