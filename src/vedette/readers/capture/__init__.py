"""pcap and pcapng. `Decoder` makes packets, `Meter` makes events, `read_captures` runs both."""
