"""From a spec to recursions: the one core form that is compiled and analysed."""
