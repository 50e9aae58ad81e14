"""SGLang takes the `EntryClass` of each module here in place of its own model of that name."""
