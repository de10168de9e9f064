"""The facade. Routes and commands call nothing below it."""
