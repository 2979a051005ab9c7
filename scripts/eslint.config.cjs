// The scripts share one global scope, whose names tsc checks.
module.exports = [
  require("@eslint/js").configs.recommended,
  { languageOptions: { sourceType: "script" }, rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] } },
];
