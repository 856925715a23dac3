// Preact's templates. Whatever they are given becomes text, and never markup.
import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);
