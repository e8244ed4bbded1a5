"""The shipped model files. Each holds its own card; `make models` trains them again."""

from pathlib import Path

FLOW_MODEL = Path(__file__).with_name("flows.vedette")
DOMAIN_MODEL = Path(__file__).with_name("domains.vedette")
WEB_MODEL = Path(__file__).with_name("web.vedette")
