"""The choices that `train` and `compare` share. docs/lab.md describes them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from vedette.errors import SettingsError
from vedette.learning.card import Level
from vedette.learning.datasets.roles import Wanted
from vedette.learning.datasets.values import column_list, column_name, listed
from vedette.learning.methods.balancing import Balance
from vedette.learning.methods.selection import Selector

Column = Annotated[str, BeforeValidator(lambda name: column_name(str(name)))]
Columns = Annotated[tuple[str, ...], BeforeValidator(column_list)]


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    label: str | None = None  # for sequences it may name a file
    normal: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()
    key: Annotated[str, Field(min_length=1)] | None = None
    window: Annotated[str, BeforeValidator(str)] | None = None
    classes: Level = "categories"
    features: Literal["all", "portable"] = "all"
    keep: Columns = ()
    drop: Columns = ()
    distinct: bool = False
    split: Literal["random", "k-fold", "time", "dataset", "none"] | None = None
    test_share: Annotated[float, Field(ge=0.01, le=0.95)] = 0.2
    folds: Annotated[int, Field(ge=2, le=100)] = 5
    time: Column | None = None
    allow_repeats: bool = False
    select: Selector | None = None
    select_count: Annotated[int, Field(ge=1)] | None = None
    balance: Balance = "none"
    false_alarm_rate: Annotated[float, Field(gt=0, le=0.5)] | None = None
    settings: dict[str, Any] = {}
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        try:
            options = cls.model_validate({k: v for k, v in values.items() if v is not None})
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] == "extra_forbidden":
                known = ", ".join(cls.model_fields)
                raise SettingsError(
                    f"no option is called {first['loc'][0]}; there are {known}"
                ) from None
            raise SettingsError(f"{first['loc'][0]}: {first['msg']}") from None
        for given, needed, is_met in [
            ("folds", "--split k-fold", options.split == "k-fold"),
            ("time", "--split time", options.split == "time"),
            ("test_share", "a random or time split", options.split in (None, "random", "time")),
            ("select_count", "--select", options.select),
        ]:
            if given in options.model_fields_set and not is_met:
                raise SettingsError(f"--{given.replace('_', '-')} needs {needed}")
        return options

    @property
    def wanted(self) -> Wanted:
        time = self.split == "time" and (self.time or True)
        label = self.label and column_name(self.label)
        return Wanted(label, self.normal, self.keep, features=self.features, time=time)
