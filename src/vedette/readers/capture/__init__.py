"""pcap and pcapng. `Decoder` makes packets, `Meter` makes events, `CaptureReader` runs both."""
