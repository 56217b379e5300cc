"""PM4 as data: packet and register tables, chips, decoding, encoding and wording."""
