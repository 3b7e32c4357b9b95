// The entry of a bundle of its own, so that a command which renders nothing does not even read these.
export { common, createEmphasize } from 'emphasize';
export { Lexer } from 'marked';
